"""The rules, one game at a time in plain Python: what the kernels must do."""

from dataclasses import dataclass, field

from pongbox.pong_env import Rules


def clip(value, limit):
    return max(-limit, min(limit, value))


@dataclass
class Game:
    x: float
    y: float
    vx: float
    vy: float
    paddles: list
    rules: Rules = field(default_factory=Rules)
    paddle_vy: list = field(default_factory=lambda: [0, 0])
    age: int = 0
    closest_call: float = 1.0  # how near rounding came to changing the result

    def rule(self, side, name):
        return getattr(self.rules, f"{('left', 'right')[side]}_{name}")

    def frame(self, actions):
        """Returns the two rewards, terminated and truncated."""
        for side, action in enumerate(actions):
            push = (0, -1, 1)[action] * self.rule(side, "paddle_speed")
            inertia = self.rules.paddle_inertia
            wanted = self.paddles[side] + inertia * self.paddle_vy[side] + (1 - inertia) * push
            inside = self.rule(side, "paddle_height") * (0.5 - self.rules.paddle_overhang)
            moved = clip(wanted, 128 - inside)
            self.paddle_vy[side], self.paddles[side] = moved - self.paddles[side], moved

        side = int(self.vx > 0)
        line = 104 if side else -104
        share = (line - self.x) / self.vx
        self.x = line if share <= 1 else self.x + self.vx
        self.y += self.vy * min(share, 1)
        if abs(self.y) > 124:
            self.y, self.vy = 2 * clip(self.y, 124) - self.y, -self.vy

        rewards, terminated = [0, 0], False
        if self.x == line:
            offset = (self.y - self.paddles[side]) / (self.rule(side, "paddle_height") / 2 + 4)
            self.closest_call = abs(abs(offset) - 1)
            if abs(offset) <= 1:
                speed = min(self.rules.speed_up * abs(self.vx), 16)
                slope = self.rules.slope_kept * self.vy / abs(self.vx) + self.rules.bend * offset
                self.vy = clip(slope, self.rules.top_slope) * speed
                self.vx = -speed if side else speed
                rewards[side] = self.rule(side, "hit_reward")
            else:
                terminated = True
                rewards[side] = self.rule(side, "loss_reward")
                rewards[1 - side] = self.rule(1 - side, "win_reward")
        self.age += 1
        return rewards, terminated, not terminated and self.age >= self.rules.frame_limit

    def observe(self, side):
        mirror, other = 1 - 2 * side, 1 - side
        ball = [mirror * self.x / 128, self.y / 128, mirror * self.vx / 16, self.vy / 16]
        own = [self.paddles[side] / 128, self.paddle_vy[side] / 4]
        return [*ball, *own, self.paddles[other] / 128, self.paddle_vy[other] / 4]

    def predicted_y(self):
        """For the left player."""
        if self.vx > 0:
            return 0
        y = self.y + self.vy * (-104 - self.x) / self.vx
        while abs(y) > 124:
            y = 2 * clip(y, 124) - y
        return y

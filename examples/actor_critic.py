"""The built-in `ac` again, in plain torch, as a start for a fair comparison with your own idea.

pongbox train --left examples/actor_critic.py --epochs 10
"""

import numpy as np
import torch
from pydantic import Field

from pongbox.players import Experience, Learner, ModulePolicy, Policy


class PlainActorCritic(Learner):
    """The network, input encoding and defaults of `ac`, with every decision backpropagated."""

    class Settings(Learner.Settings):
        games: int = Field(1024, ge=1, description="games that it prefers to play at once")
        lr: float = Field(8e-3, gt=0, description="Adam's learning rate at the start")
        gamma: float = Field(0.98, ge=0, le=1, description="discount per decision")
        gae_lambda: float = Field(0.9, ge=0, le=1, description="λ of the advantage estimate")
        entropy: float = Field(0.01, ge=0, description="weight of the entropy bonus")

    def build(self) -> None:
        self.model = self.default_model(outputs=4)  # three scores, and a value
        self.optimizer = torch.optim.Adam(self.model.parameters(), self.settings.lr)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimizer, 60, 0.96)

    def policy(self, sample: bool = False) -> Policy:
        return ModulePolicy(self, self.model, sample)

    def advantages(self, experience: Experience, values: np.ndarray) -> np.ndarray:
        """Return the generalised advantage estimate of each decision, [time, games]."""
        s, e = self.settings, experience
        with torch.no_grad():
            last, final = (
                self.model(torch.tensor(o))[:, 3].numpy() for o in (e.last_obs, e.final_obs)
            )
        errors = e.rewards + s.gamma * e.following(values, last, final) * ~e.terminated - values
        for time in reversed(range(len(errors) - 1)):
            errors[time] += s.gamma * s.gae_lambda * errors[time + 1] * ~e.ended[time]
        return errors

    def learn(self, experience: Experience) -> dict[str, float]:
        live = experience.live
        outputs = self.model(torch.tensor(experience.obs).flatten(0, 1)).unflatten(0, live.shape)
        values = outputs[..., 3]
        advantages = torch.tensor(self.advantages(experience, values.detach().numpy()))[live]
        returns = advantages + values.detach()[live]
        policy = torch.distributions.Categorical(logits=outputs[..., :3][live])
        log_probs = policy.log_prob(torch.tensor(experience.actions[live]))

        policy_loss = -(advantages * log_probs).mean()
        value_loss = (values[live] - returns).square().mean() / 2
        entropy = policy.entropy().mean()
        loss = policy_loss + 0.5 * value_loss - self.settings.entropy * entropy
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 0.5)
        self.optimizer.step()
        self.schedule.step()
        return {"loss": loss.item(), "entropy": entropy.item()}

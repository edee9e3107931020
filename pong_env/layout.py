"""Which row of the game's arrays holds what.

`state` is float32 [field, game] and `counts` is int32 [field, game].
"""

import numpy as np

f32, i32, u64 = np.float32, np.int32, np.uint64
Row = np.ndarray  # float32 [games]

STAY, UP, DOWN = 0, 1, 2

# Rows of `state`; from PADDLE on, add the side: 0 for left, 1 for right. ACTION_PROB is the
# probability with which the side's last action was drawn, where its policy says.
X, Y, VX, VY, PADDLE, PADDLE_VY, ACTION_PROB, REWARD = 0, 1, 2, 3, 4, 6, 8, 10
# More rows of `state`: the rules in force for this point, in the order of DRAWN_RULES.
SPEED_UP, PADDLE_SPEED, PADDLE_HEIGHT, STATE_ROWS = 12, 13, 15, 17
# Under a variant, `state` goes on with all else that its code sees. From CHOICE on, add the side.
# EARNED is this frame's reward, BONUS what the variant has added to the point's rewards, and WINS
# is 1 for a side that it has just made the winner, or for both in a draw. Its own values come last.
FRAME, CHOICE, RETURNED, HITS_SO_FAR, EARNED, BONUS, WINS, VALUES = 17, 18, 20, 22, 24, 26, 28, 30
# Rows of `counts`; from HITS on, add the side. A finished point's log entry is the rows up to
# GAME, then the game's number, the whole pixels by which the loser missed the ball, and the bits of
# each side's BONUS.
STATUS, AGE, HITS, OWNER, MEMBER, GAME, MISS, LOGGED_BONUS, LOG_COLUMNS = (
    0,
    1,
    2,
    4,
    6,
    8,
    9,
    10,
    12,
)
ACTION, MOVE, SERVES, QUOTA, COUNT_ROWS = 8, 10, 12, 13, 14  # MOVE: what a sticky paddle did
LIVE, LEFT_WON, RIGHT_WON, DRAWN, UNSERVED = range(5)
UNLIMITED = -1
# Rows of `keys`, uint64: the game's stream, this point's key from it, and the serve's key.
STREAM, POINT, SERVE_KEY = range(3)
# Columns of `rules`, float32 [side, column].
FRAME_LIMIT, WIN, LOSS, HIT, INERTIA, OVERHANG, SLOPE_KEPT, BEND, TOP_SLOPE = range(9)
# Columns of `ranges`, float32, with a row for each rule that is drawn at the serve.
RULE, DRAW, LOW, HIGH = range(4)
# Entries of `tally`, int64. Add the side to DECISIONS.
FRAMES, LOGGED, DECISIONS, TALLY_SIZE = 0, 1, 2, 4
RANDOM, TRACKER, PREDICTOR = range(3)

"""The settings of the algorithms that only sb3-contrib has. The defaults are its constructors'."""

from rlcompare import Setting

TQC = {
    "critics": Setting(2, "Networks whose quantiles are pooled for the target.", "integer", at_least=1),
    "quantiles": Setting(25, "Quantiles of the return that each of them learns.", "integer", at_least=1),
    "dropped_quantiles": Setting(2, "The highest of the pool left out, for each critic.", "integer", at_least=0),
}

CROSSQ = {
    "critic_width": Setting(4, "The critics' layers are this many times hidden_sizes.", "integer", at_least=1),
    "policy_delay": Setting(3, "Gradient steps of the critics for one of the actor.", "integer", at_least=1),
}

ARS = {
    "initialization": Setting(
        "zeros", "Of the policy's layers.", "choice", choices=("zeros", "torch", "orthogonal", "xavier", "lecun")
    ),
    "directions": Setting(
        8, "Random changes of the weights in an update, each tried both ways.", "integer", at_least=1
    ),
    "top_directions": Setting(
        None, "The best of them that the update uses; null is all.", "integer", at_least=1, optional=True, probe_value=1
    ),
    "direction_std": Setting(0.05, "Deviation of the change in each weight.", "schedule", above=0),
    "candidate_episodes": Setting(1, "Episodes that score each changed policy.", "integer", at_least=1),
    "reward_offset": Setting(0.0, "Added to each reward in those scores, to cancel a bonus for staying alive."),
}

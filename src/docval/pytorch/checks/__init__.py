"""One module or folder for each check of an example's use of torch, and their table."""

from docval.pytorch.check import Check
from docval.pytorch.checks.checkpoints import Checkpoints
from docval.pytorch.checks.custom_ops import CustomOps
from docval.pytorch.checks.global_state import GlobalState
from docval.pytorch.checks.gradient import Gradients
from docval.pytorch.checks.host_sync import HostSyncs
from docval.pytorch.checks.saved_tensors import SavedTensors
from docval.pytorch.checks.use_after_free import FreedTensors
from docval.pytorch.checks.vmap_rules import VmapRules

#: In the order in which they start and finish. Those that run the example's code again come last.
CHECKS: tuple[type[Check], ...] = (
    GlobalState,
    HostSyncs,
    SavedTensors,
    FreedTensors,
    Gradients,
    VmapRules,
    CustomOps,
    Checkpoints,
)

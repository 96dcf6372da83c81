"""The teachers, methods and recipes that there are, listed by name so that `--help` does not wait for torch."""

from panoseg.heads import Task

# Each is a `TeacherSettings` or a `MethodSettings` of adapt_core.training.parts.
TEACHERS = {
    "probe": "adapt_core.panoramas.probe_teacher:ProbeTeacher",
    "multi-view": "adapt_core.panoramas.teacher:MultiViewTeacher",
    "hugging-face": "adapt_core.panoramas.outside_teacher:HuggingFaceTeacher",
    "pyramid": "adapt_core.wires.teacher:PyramidTeacher",
}
METHODS = {
    "distillation": "adapt_core.panoramas.recipe:Distillation",
    "new-network": "adapt_core.panoramas.new_network:NewNetwork",
    "360sfuda": "adapt_core.sfuda.method:SfudaSettings",
    "wire-distillation": "adapt_core.wires.distillation:WireDistillation",
    "quadformer": "adapt_core.quadformer.method:QuadFormerSettings",
}

# A named recipe is a method for each task, with that method's defaults.
RECIPES: dict[str, dict[Task, str]] = {
    "default": {"panorama": "distillation", "powerline": "wire-distillation"},
    "paper": {"panorama": "360sfuda", "powerline": "quadformer"},
}

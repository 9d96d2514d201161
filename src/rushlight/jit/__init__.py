"""TorchScript: models that are saved with their code, and run without the classes that defined them."""

from typing import TYPE_CHECKING
from typing import Final as Final

from .._graph.torchscript.errors import Error
from .._names.loading import submodule_loader
from ._async import fork, wait
from ._markers import Attribute, annotate, export, ignore, interface, is_scripting, isinstance, script_method, unused
from ._state import is_tracing

_OWNERS = {
    **dict.fromkeys(("RecursiveScriptModule", "ScriptFunction", "ScriptModule"), "_script"),
    **dict.fromkeys(("script", "script_if_tracing"), "_script"),
    **dict.fromkeys(("load", "save"), "_serialization"),
    **dict.fromkeys(("TracerWarning", "TracingCheckError", "trace", "trace_module"), "_trace"),
    **dict.fromkeys(("freeze", "optimize_for_inference"), "_freeze"),
}
__all__ = [
    "Attribute", "Error", "RecursiveScriptModule", "ScriptFunction", "ScriptModule", "TracerWarning",
    "TracingCheckError", "annotate", "export", "fork", "freeze", "ignore", "interface", "is_scripting", "is_tracing",
    "isinstance", "load", "optimize_for_inference", "save", "script", "script_if_tracing", "script_method", "trace",
    "trace_module", "unused", "wait",
]  # fmt: skip

if TYPE_CHECKING:
    from ._freeze import freeze, optimize_for_inference
    from ._script import RecursiveScriptModule, ScriptFunction, ScriptModule, script, script_if_tracing
    from ._serialization import load, save
    from ._trace import TracerWarning, TracingCheckError, trace, trace_module
else:
    __getattr__ = submodule_loader(__name__, _OWNERS)

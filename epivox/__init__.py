"""epivox watches for respiratory illness in voices.

`screen` scores a recording on this machine, and `Client` calls a running service.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Client", "InputError", "UnavailableError", "__version__", "screen"]
__version__: str

# Each name is loaded on first use. Every process imports this file, a kiosk's small ones too.
_MODULES = {
    "Client": "epivox.client",
    "InputError": "epivox.errors",
    "UnavailableError": "epivox.errors",
    "screen": "epivox.screening",
}

if TYPE_CHECKING:
    from epivox.client import Client
    from epivox.errors import InputError, UnavailableError
    from epivox.screening import screen
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("epivox")
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        raise AttributeError(f"module 'epivox' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

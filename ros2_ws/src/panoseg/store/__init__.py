"""The model store: the bundles that were deployed to a robot, and what became of each."""

from panoseg.store.state import Entry, State, Status, StoreError
from panoseg.store.store import Store, require_promoted

__all__ = ["Entry", "State", "Status", "Store", "StoreError", "require_promoted"]

"""Handing the newest item to a thread that may be behind."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    """Holds one item, so that no queue can grow."""

    def __init__(self) -> None:
        self._item: Item | None = None
        self._closed = False
        self._changed = threading.Condition()

    def put(self, item: Item) -> Item | None:
        """Never waits. Returns the item that this one displaced."""
        with self._changed:
            displaced, self._item = self._item, item
            self._changed.notify_all()
        return displaced

    def take(self) -> Item | None:
        """Waits for an item. None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None or self._closed)
            item, self._item = self._item, None
            self._changed.notify_all()
            return None if self._closed else item

    def wait_until_taken(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._item is None or self._closed)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

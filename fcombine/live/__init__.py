"""The operational store: combine forecasts day after day, whatever arrived overnight."""

from fcombine.live.database import StoreError
from fcombine.live.observing import Observed
from fcombine.live.record import Record
from fcombine.live.status import Status
from fcombine.live.store import Store, is_store

__all__ = ["Observed", "Record", "Status", "Store", "StoreError", "is_store"]

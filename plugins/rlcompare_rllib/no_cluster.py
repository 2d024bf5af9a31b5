"""Ray without a cluster. Importing this module is the only way in which the plugin loads Ray.

A cluster contacts outside addresses, one of them whatever its settings, and RLlib would start one silently.
"""

import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from rlcompare import RunError

if "ray" in sys.modules:
    raise ImportError("Ray was imported before its switches were set, so it might start a cluster.")
os.environ.update(RAY_ENABLE_AUTO_CONNECT="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise RunError("RLlib tried to start or join a Ray cluster, which rlcompare never allows.")


def _confine(ray: Any) -> None:
    ray.init = ray._private.worker.init = ray._private.worker.connect = _refuse
    ray._private.node.Node.__init__ = ray._private.services.start_ray_process = _refuse
    ray.util.get_node_ip_address = lambda *_, **__: "127.0.0.1"  # It would find its own by way of a public server.
    # RLlib goes through the cluster's object store even when all of it is in one process.
    ray.put = ray.get = lambda value, **_: value


_confine(import_module("ray"))

"""Puts a retrained model's weights into the engine that was built for the same graph."""

from typing import Any, Dict

from .library import Library
from .protocol import Message


def refit(library: Library, earlier: str, engine: str, weights: Dict[str, Any]) -> Message:
    """It goes by the weights' names, since a parser needs a builder, which takes seconds to start."""
    trt = library.trt
    runtime = trt.Runtime(library.logger)
    with library.expecting_errors():  # the caller builds instead
        with open(earlier, "rb") as file:
            loaded = runtime.deserialize_cuda_engine(file.read())
        if loaded is None or not loaded.refittable:
            raise library.failure("refit", "the earlier engine cannot be refitted")
        refitter = trt.Refitter(loaded, library.logger)
        is_set = all(refitter.set_named_weights(name, trt.Weights(values)) for name, values in weights.items())
        if not (is_set and refitter.refit_cuda_engine()):
            raise library.failure("refit", "the earlier engine does not take these weights")
    with open(engine, "wb") as file:
        file.write(loaded.serialize())
    return {}

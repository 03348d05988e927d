"""Puts a retrained model's weights into the engine that was built for the same graph."""

from typing import Any, List

from .build import describe_network, parse
from .library import Library
from .protocol import Message

# The class of each kind of layer that has weights, and the attribute that holds them in each role.
_LAYERS = {
    "CONSTANT": "IConstantLayer",
    "CONVOLUTION": "IConvolutionLayer",
    "DECONVOLUTION": "IDeconvolutionLayer",
    "FULLY_CONNECTED": "IFullyConnectedLayer",
    "SCALE": "IScaleLayer",
}
_ROLES = {"KERNEL": "kernel", "BIAS": "bias", "SHIFT": "shift", "SCALE": "scale", "CONSTANT": "weights"}


def refit(library: Library, model: str, earlier: str, engine: str) -> Message:
    trt = library.trt
    runtime = trt.Runtime(library.logger)
    with open(earlier, "rb") as file:
        loaded = runtime.deserialize_cuda_engine(file.read())
    if loaded is None or not loaded.refittable:
        raise library.failure("refit", "the earlier engine cannot be refitted")
    refitter = trt.Refitter(loaded, library.logger)
    network, _parser = parse(library, model)
    if library.parser_refits:
        _owner = trt.OnnxParserRefitter(refitter, library.logger)
        is_set = _owner.refit_from_file(model)
    else:
        is_set = all(_copy_weights(trt, network, refitter))
    if not (is_set and refitter.refit_cuda_engine()):
        raise library.failure("refit", "TensorRT gave no reason")
    with open(engine, "wb") as file:
        file.write(loaded.serialize())
    return describe_network(network)


def _copy_weights(trt: Any, network: Any, refitter: Any) -> List[bool]:
    """From the parsed layers rather than the file, since the parser transposes and merges weights."""
    layers = {layer.name: layer for layer in map(network.get_layer, range(network.num_layers))}
    done = []
    for name, role in zip(*refitter.get_all()):
        layer = layers[name]
        layer.__class__ = getattr(trt, _LAYERS[layer.type.name])
        done.append(refitter.set_weights(name, role, getattr(layer, _ROLES[role.name])))
    return done

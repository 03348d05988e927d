import os
from concurrent.futures import ThreadPoolExecutor

from core import pipeline
from core.cache import Shelf, key_of
from core.engine.advice import advise
from core.engine.fusions import with_nodes
from core.engine.timings import LayerTime, Timings
from core.folders import cache_folder
from core.model.skeleton import skeleton_hash
from core.record import read_record
from core.settings import Precision, Settings
from tests import models


def test_an_earlier_result_is_reused_only_while_nothing_has_changed(tmp_path):
    samples = models.pictures(tmp_path / "samples", 2)

    def is_reused(model=None, **changes):
        settings = Settings(**{"precision": Precision.FP32, "samples": samples, "timing": False} | changes)
        result = pipeline.convert(models.save(model or models.classifier(), tmp_path), settings, lambda event: None)
        assert read_record(result.engine) == result.record
        return result.is_reused

    assert [is_reused(), is_reused(), is_reused(output=tmp_path / "other.engine")] == [False, True, True]
    assert not any([is_reused(rebuild=True), is_reused(quick=True), is_reused(models.classifier(seed=1))])
    models.pictures(samples, 3)
    assert [is_reused(), is_reused()] == [False, True]
    for entry in (cache_folder() / "engines").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert [is_reused(), is_reused()] == [False, True]


def test_a_shelf_drops_what_was_used_least_lately():
    shelf, keys = Shelf("test", 45_000), [key_of(str(number)) for number in range(5)]
    for age, key in enumerate(keys[:4]):
        shelf.write(key, bytes(10_000))
        os.utime(cache_folder() / "test" / key, (age, age))
    shelf.read(keys[0])
    shelf.write(keys[4], bytes(10_000))
    assert [shelf.read(key) is not None for key in keys] == [True, False, True, True, True]
    assert shelf.read("../test/" + keys[0]) is None


def test_readers_and_writers_at_once_see_only_whole_entries():
    shelf, key = Shelf("test", 1 << 20), key_of("shared")

    def write_and_read(number):
        shelf.write(key, bytes([number]) * 50_000)
        return set(shelf.read(key))

    with ThreadPoolExecutor(4) as pool:
        assert all(len(seen) == 1 for seen in pool.map(write_and_read, range(100)))


def test_only_new_layer_weights_leave_a_graph_refittable(workbench):
    def skeleton(model):
        return skeleton_hash(model, workbench.values)

    retrained, other_anchors = models.classifier(seed=1), models.detector()
    retrained.metadata_props.add(key="date", value="later")
    other_anchors.graph.initializer[-1].raw_data = bytes(len(other_anchors.graph.initializer[-1].raw_data))
    assert skeleton(retrained) == skeleton(models.classifier()) != skeleton(models.classifier("2,3,32,32"))
    assert skeleton(other_anchors) != skeleton(models.detector())


def timings_of(*layers, plain_ms=1.0):
    return Timings(1.0, 1.0, 1.1, 1000, 10, True, 1, 1, 1, layers, plain_ms)


def test_fused_layers_lead_back_to_their_nodes():
    names = {
        "/a/Conv + PWN(PWN(/a/Sigmoid), /a/Mul)": ("/a/Conv", "/a/Sigmoid", "/a/Mul"),
        "/a/Conv/QuantizeLinear_3 + /b/Conv || /c": ("/a/Conv", "/b/Conv", "/c"),
        "{ForeignNode[/a/Mul.../c]}": ("/a/Mul", "/b/Conv", "/c"),
        "Reformatting CopyNode for Input Tensor 0 to /b/Conv": ("/b/Conv",),
        "(Unnamed Layer* 4) [Shuffle]": (),
        "node_of_139 + PWN(node_of_score)": ("139", "score"),
    }
    labels = ["/a/Conv", "/a/Sigmoid", "/a/Mul", "/b/Conv", "/c", "139", "score"]
    traced = with_nodes(timings_of(*(LayerTime(name, 1) for name in names)), labels)
    assert {layer.name: layer.nodes for layer in traced.layers} == names


def test_advice_names_reformats_launches_and_dla_fallbacks():
    assert advise(timings_of(LayerTime("conv", 1)), True) == []
    layers = LayerTime("copy", 1, "Reformat"), LayerTime("part", 2, "DLA"), LayerTime("odd", 1)
    said = " ".join(advise(timings_of(*layers, plain_ms=2), False))
    assert "25% of the layer time goes to 1 reformat" in said and "launch-bound" in said and "1 layer fell back" in said

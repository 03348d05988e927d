import contextlib
import io
import json
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from core.board.readings import Reading
from core.child import ChildDied
from core.runner.process import Process, code_command
from core.runner.protocol import Channel, ProtocolError
from core.runner.tegrastats import parse_line
from tests.board.test_board import LINES

MANY = settings(max_examples=300)
WORDS = st.sampled_from([word for line in LINES for word in line.split()])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
TYPES = st.sampled_from(["<f4", "|b1", "|O", "<U9", "i4,(", "<f3", "|V0", "(9,9)f4"]) | SCALARS
ATTACHMENTS = st.fixed_dictionaries(
    {"\x00attachment": st.integers(-2, 9) | SCALARS}, optional={"dtype": TYPES, "shape": st.lists(SCALARS) | SCALARS}
)


def encode(message, unpacks=True):
    wire = io.BytesIO()
    Channel(wire, wire, unpacks).send(message)
    return wire.getvalue()


def decode(data, unpacks=True):
    return Channel(io.BytesIO(data), io.BytesIO(), unpacks).receive()


@st.composite
def damaged(draw, whole):
    start = draw(st.integers(0, len(whole)))
    return whole[:start] + draw(st.binary(max_size=6)) + whole[start + draw(st.integers(0, 9)) :]


@MANY
@given(
    st.lists(WORDS | st.text(max_size=8)).map(lambda words: " ".join(["RAM 5/9MB", *words]))
    | st.sampled_from([line.encode() for line in LINES]).flatmap(damaged).map(lambda raw: raw.decode(errors="replace"))
)
def test_any_tegrastats_line_gives_nothing_or_a_possible_reading(line):
    if fields := parse_line(line):
        reading = Reading(0, **fields)
        assert 0 <= reading.memory_used_bytes <= reading.memory_bytes > 0
        assert 0 <= (reading.gpu_load or 0) <= 1 and -60 < (reading.celsius or 0) < 150 and (reading.watts or 0) >= 0


@given(arrays(st.sampled_from(["f2", "f4", "i8", "u1", "?"]), array_shapes(min_dims=0, min_side=0)), st.binary())
def test_a_message_survives_a_relay_that_does_not_unpack_it(array, data):
    message = decode(encode(decode(encode({"a": [array, data]}), unpacks=False)))
    np.testing.assert_array_equal(message["a"][0], array, strict=True)
    assert message["a"][1] == data


@MANY
@given(
    damaged(encode({"result": {"y": np.ones((2, 3), np.float32), "data": b"abc"}}))
    | ATTACHMENTS.map(lambda item: json.dumps({"a": item}).encode()).map(
        lambda text: len(text).to_bytes(8, "little") + text + bytes(8)
    )
)
def test_damaged_bytes_give_a_message_or_a_protocol_error(data):
    with contextlib.suppress(ProtocolError, EOFError):
        assert isinstance(decode(data), dict)


@pytest.mark.parametrize("reply", [{}, {"error": 3}, {"error": ["kind"]}])
def test_a_child_that_talks_nonsense_counts_as_dead(reply):
    code = (
        f"from core.runner.protocol import *; channel = connect_to_parent(); channel.receive(); channel.send({reply})"
    )
    with contextlib.closing(Process(code_command(sys.executable, code), print)) as child, pytest.raises(ChildDied):
        child.call("anything", {})

"""The host's side, with no board. Simulated boards are in test_top_levels."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from piq_hw import InputError, ToolError, choose_design, load_target, open_board
from piq_hw.boards import protocol
from piq_hw.boards.images import read_image
from piq_hw.boards.link import Link
from piq_hw.boards.plan import plan_board
from piq_hw.boards.protocol import END, PAGE, Space
from piq_hw.cli import cli
from piq_hw.engines.weights import write_weights
from tests.boards.simulated import small_model


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00\x7f"), min_size=1).map(bytes))
def test_a_frame_survives_its_escapes_and_a_lost_byte_changes_none_of_its_bytes(body):
    (inside,) = filter(None, protocol.framed(body).split(bytes([END])))
    assert protocol.unframed(inside) == body
    shortened = {protocol.unframed(inside[:n] + inside[n + 1 :]) for n in range(len(inside))}
    # Without its last byte, if that is zero, a frame passes the CRC. The host also counts bytes.
    assert None in shortened and shortened <= {None, body, body[:-1]}


def test_the_crc_has_its_published_check_value():
    assert protocol.crc(b"123456789").hex() == "29b1"


def test_commands_stop_at_pages():
    assert [c.reply_bytes for c in protocol.read(Space.WEIGHTS, PAGE - 1, 300)] == [1, PAGE, 43]
    assert protocol.read(Space.WEIGHTS, 5, 0) == protocol.write(Space.WEIGHTS, 5, b"") == []


@pytest.mark.parametrize("noise", [b"", b"some other program\r\n" * 100])
def test_a_silent_or_chattering_port_is_given_up(noise):
    class Port:
        in_waiting = len(noise)
        write = staticmethod(len)
        read = staticmethod(lambda size: noise)

    with pytest.raises(ToolError, match="does not answer"):
        Link(Port(), 512).send(protocol.read(Space.VERDICT, 0, 1))


@pytest.mark.parametrize(
    ("target", "cause"), [("ulx3s", "cannot use the port"), ("kv260", "has no UART loader")]
)
def test_a_missing_port_or_loader_is_named(tmp_path, target, cause):
    result = CliRunner().invoke(cli, ["board", os.fspath(tmp_path / "tty"), "--target", target])
    assert result.exit_code == 1 and cause in result.stderr


def test_a_board_with_another_design_is_refused_through_pyserial():
    board_end, host_end = os.openpty()

    def answer():
        heard = b""
        while heard.count(END) < 2:
            heard += os.read(board_end, 100)
        sequence = protocol.unframed(heard.strip(bytes([END])))[:1]
        os.write(board_end, b"piq-hw self-test passed\r\n" + protocol.framed(sequence + bytes(4)))

    design = choose_design("piq3", target="ulx3s")
    with ThreadPoolExecutor() as pool:
        pool.submit(answer)
        try:
            with pytest.raises(InputError, match="runs another design"):
                open_board(os.ttyname(host_end), design, "ulx3s").__enter__()
        finally:
            os.close(host_end)
    os.close(board_end)


def test_only_a_whole_image_for_this_design_is_taken(tmp_path):
    path, target = tmp_path / "weights.bin", load_target("ulx3s")
    written = write_weights(small_model(tmp_path), path, target=target, on_chip=False)
    plan, whole = plan_board(choose_design("piq3", target=target), target), path.read_bytes()
    image, jobs = read_image(path, plan)
    assert image == whole and len(jobs) == written.jobs

    with pytest.raises(InputError, match="for another design"):
        read_image(path, plan_board(choose_design("ternary", target=target), target))
    for damaged, cause in (
        (b"", "not a weight image"),
        (whole[:-1], "cut short"),
        (whole[:100] + bytes([whole[100] ^ 1]) + whole[101:], "damaged"),
        (whole.ljust(plan.weight_bytes + 1), "do not fit"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=cause):
            read_image(path, plan)

"""An idle server runs a quick request on the thread that read it, and so it waits in no queue."""

import pytest

from busy import ENDLESS, until_it_runs
from known_answers import assert_close
from servers import eventually

ALWAYS = 60_000_000  # In microseconds, so that even a sanitizer's build is quick.


@pytest.mark.parametrize("limit", [ALWAYS, 0])
def test_requests_in_turn_skip_the_queue_if_allowed(folder, serve, connect, rankers, limit):
    folder.add("ranker", 1, rankers[0], max_inline_us=limit)
    client = connect(server := serve())
    inputs, expected = rankers[0].cases[0]
    sent = []

    def skips_the_queue():
        before = server.metric("queue_seconds_sum")
        assert_close(client.infer("ranker", inputs).outputs, expected)
        sent.append(len(inputs["dense"]))
        return server.metric("queue_seconds_sum") == before

    if limit:  # Not every time: one that comes on the heels of another does not count as alone.
        eventually(skips_the_queue, "a request that skips the queue")
    else:
        assert not any(skips_the_queue() for _ in range(20))
    assert server.metric("batch_samples_sum") == sum(sent)


def test_a_run_that_turns_out_long_moves_to_a_worker(folder, serve, http, grpc, exported):
    folder.add("counter", 1, exported["counter"], max_inline_us=300_000)
    client = http(server := serve())
    inputs, expected = exported["counter"].cases[0]
    for _ in range(10):
        assert_close(client.infer("counter", inputs).outputs, expected)
    with until_it_runs(server):
        call = grpc(server).start("counter", ENDLESS)
    assert not call.answer.done()
    call.context.cancel()

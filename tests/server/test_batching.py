"""What is joined, of requests that wait together for the one worker."""

import pytest

from busy import fill_queue, worker_held
from known_answers import Case, assert_close, fixture, with_id
from triton_clients import INVALID, has_code


@pytest.fixture
def wait_together(folder, serve, grpc, exported):
    """Gives the server, and by index the calls of all requests but one, which was refused."""

    def send(model, requests, **config):
        folder.add("counter", 1, exported["counter"])
        folder.add("model", 1, model, max_waiting=len(requests) - 1, **config)
        server = serve("--workers", 1)
        with worker_held(server):
            calls = fill_queue(grpc(server), "model", requests)
        return server, calls

    return send


@pytest.fixture
def batches_of(wait_together):
    """Checks the scores, and gives the number of batches."""

    def count(model, cases, **config):
        server, calls = wait_together(model, [case.inputs for case in cases], **config)
        for index, call in calls.items():
            assert_close(call.answer.result().outputs, cases[index].outputs)
        server.wait_for_metric("batch_requests_sum", len(calls), model="model")
        return server.metric("batch_requests_count", model="model")

    return count


@pytest.mark.parametrize(
    "name", ["small_0", "plain", "bags", "bags_with_last_offset", "time_first", "squeezed"]
)
def test_small_requests_are_one_batch(batches_of, exported, name):
    assert batches_of(exported[name], exported[name].cases[:12]) == 1


@pytest.mark.parametrize("name", ["weighted_ir", "plain_bags_plain", "nested_io_ir"])
def test_weights_offsets_and_containers_are_joined_and_split(batches_of, name):
    small = [c for c in fixture(name).cases if len(next(iter(c.outputs.values()))) < 4]
    assert batches_of(fixture(name), small * 3) < len(small) * 3 - 1


@pytest.mark.parametrize(
    ("config", "batches"),
    [({"max_joined_samples": 6}, 3), ({"max_joined_samples": 1}, 6), ({"max_small_request": 2}, 6)],
    ids=str,
)
def test_the_settings_bound_a_batch(batches_of, rankers, config, batches):
    three_samples = rankers[0].cases[0:12:3]
    assert batches_of(rankers[0], (three_samples * 2)[:7], **config) == batches


def test_one_users_candidates_run_alone(batches_of, exported):
    one_sample = exported["plain"].cases[1]
    case = Case(*({name: x.repeat(5, axis=0) for name, x in xs.items()} for xs in one_sample))
    assert batches_of(exported["plain"], [case] * 4) == 3


@pytest.mark.parametrize("name", ["any_length", "calibrated"])
def test_only_equal_lengths_and_equal_unbatched_inputs_are_joined(batches_of, exported, name):
    assert batches_of(exported[name], exported[name].cases) == 2


def test_single_samples_run_alone_if_a_squeeze_changes_more_than_their_shape(batches_of, exported):
    model = exported["squeezed_then_summed"]
    assert batches_of(model, model.cases) in (3, 4)  # One of the six finds the queue full.


@pytest.mark.parametrize("name", ["centred", "checks_the_sum"])
def test_a_model_that_looks_at_the_whole_batch_is_not_joined(batches_of, exported, name):
    assert batches_of(exported[name], exported[name].cases) == 5


def test_a_request_that_the_trace_does_not_hold_for_is_refused_in_company(wait_together, exported):
    model = exported["odd_is_other"]
    cases = [model.cases[index] for index in (0, 2, 4, 3, 2, 4, 6)]
    _, calls = wait_together(model, [case.inputs for case in cases])
    for index, call in calls.items():
        if len(cases[index].inputs["x"]) % 2:
            assert has_code(call.answer.exception(), INVALID)
        else:
            assert_close(call.answer.result().outputs, cases[index].outputs)


def test_a_bad_request_fails_alone_as_it_would_alone(wait_together, rankers, grpc):
    cases = rankers[0].cases[:12]
    requests = [case.inputs for case in cases]
    bad = {2, 3, 9}
    for index in bad:
        requests[index] = with_id(requests[index], -1, 1000 + index)
    server, calls = wait_together(rankers[0], requests)
    for index in calls.keys() - bad:
        assert_close(calls[index].answer.result().outputs, cases[index].outputs)
    errors = {index: calls[index].answer.exception() for index in calls.keys() & bad}
    server.wait_for_metric("bad_ids_total", len(errors), model="model")
    for index, error in errors.items():
        assert has_code(error, INVALID)
        assert error.message() == grpc(server).refusal(INVALID, "model", requests[index])

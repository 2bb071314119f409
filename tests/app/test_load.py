"""The server under more requests than it can handle, from clients that then leave."""

import json
import queue
import select
import time

import httpx
import pytest

from chessmill.app.work import MAX_PENDING
from chessmill.play.player import Choice
from chessmill.play.tree import TreePlayer
from tests.app.clients import searching

PATIENCE = 60  # seconds; only a failing test waits this long


@pytest.fixture
def searches(monkeypatch):
    """Make the tree search wait until it is stopped. The queue receives the `stop` event of each search."""
    started = queue.Queue()

    def choose(self, games, limits, stop=None):
        started.put(stop)
        stop.wait(PATIENCE)
        return [Choice(next(iter(games[0].legal_moves)))]

    monkeypatch.setattr(TreePlayer, "choose", choose)
    return started


def reply_once_there_is_room(client, model):
    for _ in range(10 * PATIENCE):
        if (response := client.post("reply", json={"model": model})).status_code != 503:
            return response
        time.sleep(0.1)
    raise TimeoutError


def test_a_full_queue_refuses_more_work_but_still_serves_the_page(url, client, folders, searches):
    with searching(url, folders["squares"], 45) as connections:
        waiting = {connection.sock: connection for connection in connections}
        while len(waiting) > MAX_PENDING:
            response = waiting.pop(select.select(list(waiting), [], [], PATIENCE)[0][0]).getresponse()
            assert response.status == 503 and "busy" in json.load(response)["error"]
        stop = searches.get(timeout=PATIENCE)
        assert "chessmill" in httpx.get(url, trust_env=False).text
        assert client.post("about").is_success and client.post("position", json={}).is_success
        assert not stop.is_set()
    assert stop.wait(PATIENCE)
    assert reply_once_there_is_room(client, folders["squares"]).is_success


def test_a_waiting_request_whose_client_has_gone_never_runs(url, client, folders, searches):
    with searching(url, folders["squares"], 1):
        searches.get(timeout=PATIENCE)
        with searching(url, folders["squares"], MAX_PENDING) as connections:
            assert select.select([one.sock for one in connections], [], [], PATIENCE)[0]  # the queue is full
        # Another model can answer only once those requests have left the queue.
        assert reply_once_there_is_room(client, folders["blind"]).is_success
        assert searches.empty()

"""Uses the server on a loopback port through redis-py, and names each job that went well."""

import sys
from concurrent.futures import ThreadPoolExecutor

import redis

port, protocol = sys.argv[1:]
options = {} if protocol == "default" else {"protocol": int(protocol)}
db = redis.Redis(host="127.0.0.1", port=int(port), **options)


def leaderboard():
    assert db.zadd("board", {"ada": 120, "bob": 80, "cy": 95}) == 3
    assert db.zincrby("board", 50.5, "bob") == 130.5
    assert db.zrevrank("board", "ada") == 1
    top = db.zrange("board", 0, 1, desc=True, withscores=True)
    assert [tuple(entry) for entry in top] == [(b"bob", 130.5), (b"ada", 120)]
    assert dict(db.zscan_iter("board")) == {b"ada": 120, b"bob": 130.5, b"cy": 95}


def queue():
    with ThreadPoolExecutor(4) as workers:
        taken = workers.map(lambda _: db.bzpopmin("jobs", timeout=30), range(40))
        for job in range(40):
            db.zadd("jobs", {job: job})
        assert sorted(int(job) for _, job, _ in taken) == list(range(40))
    assert db.bzpopmin("jobs", timeout=0.01) is None


def limiter():
    def admit(request):
        def attempt(pipe):
            if pipe.zcount("hits", 90, "+inf") < 10:
                pipe.multi()
                pipe.zremrangebyscore("hits", 0, 89).zadd("hits", {request: 100}).expire("hits", 60)

        return bool(db.transaction(attempt, "hits"))

    with ThreadPoolExecutor(4) as callers:
        assert sum(callers.map(admit, range(40))) == 10
    assert 0 < db.ttl("hits") <= 60


def tools():
    assert db.ping()
    assert db.info()["db0"]["keys"] == 2
    assert db.config_get("appendfsync") == {"appendfsync": "always"}
    assert db.client_info()["lib-name"].startswith("redis-py")
    assert len(db.client_list()) >= 1
    assert db.command()["zadd"]["arity"] == -4
    assert db.time()[0] > 0
    assert db.save() and db.bgsave()


for job in (leaderboard, queue, limiter, tools):
    job()
    print(job.__name__)

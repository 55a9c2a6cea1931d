import json
import re
import subprocess

import pytest


def simulate(mpi, *arguments, program=None):
    return mpi.command([program or mpi.build / "bin/mpisim", *arguments], deadline=200).finish()


# Rules: DETECT-1, DETECT-2, DETECT-3, DETECT-4, FAIL-12
def test_ten_thousand_schedules_keep_every_promise(mpi):
    assert simulate(mpi, "--schedules", 10000).stdout.startswith("10000 schedules passed")


def test_a_seed_replays_exactly(mpi):
    for name in ("first", "second"):
        simulate(mpi, "--seed", 41, "--schedules", 5, "--events", name)
    assert mpi.events("first") == mpi.events("second") and len(mpi.events("first")) > 50


# Rules: DETECT-5
def test_the_costs_grow_with_the_logarithm_at_most(mpi):
    small, large = (json.loads(simulate(mpi, "--study", ranks).stdout) for ranks in (256, 4096))
    assert large["state_bytes"] < 1.6 * small["state_bytes"] and large["hops"] <= 14
    assert large["datagrams_per_timeout"] <= small["datagrams_per_timeout"] + 1
    assert large["one_rank"] <= 1.25 and large["one_host"] <= 3 and large["half"] <= 3


@pytest.mark.unsanitized  # it links a plain build of its own
@pytest.mark.parametrize("name, right, wrong, promise", [
    ("ft/protocol/quorum_vote.c", "2 * votes > electorate", "4 * votes > electorate", "side|uniform"),
    ("ft/protocol/gossip.c", "more_would_fit || edge->retry_at <= node->now",
     "(((struct gossip_peer *)edge)->retry_at = NEVER, more_would_fit)", "."),
    ("ft/protocol/broken_connection.c", "process_id_precedes(self, peer)", "process_id_precedes(peer, self)",
     "broken connection"),
    ("launcher/policy/host_monitor.c", "host->last_ack_time = job->now;", "", "no host that answers"),
    ("launcher/policy/rank_termination.c", "job->verdict.has_survivor = true;", "", "verdict")])
def test_a_planted_bug_is_caught(mpi, name, right, wrong, promise):
    source = (mpi.root / "src" / name).read_text()
    source = source.replace("2 * quorum->votes.total", "4 * quorum->votes.total")
    assert right in source
    (mpi.folder / "flawed.c").write_text(source.replace(right, wrong))
    source_root = mpi.root / "src"
    machines = [*source_root.glob("ft/protocol/*.c"), *source_root.glob("launcher/policy/*.c")]
    others = [path for path in machines if path != source_root / name]
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-I{mpi.root}/src", f"-I{mpi.build}", "-o", "flawed", "flawed.c", *others,
                    *(mpi.root / "tools/mpisim").glob("*.c"), mpi.build / "src/launcher/libexeunt_launcher.a",
                    mpi.build / "src/base/libexeunt_base.a", "-lsodium", "-lm"], cwd=mpi.folder, check=True)
    outcome = simulate(mpi, "--schedules", 10000, program=mpi.folder / "flawed")
    assert outcome.status == 1 and re.match(rf"seed \d+: .*({promise})", outcome.stdout)


def test_a_verdict_that_a_partition_keeps_to_one_side_does_not_give_both_a_majority(mpi):
    assert simulate(mpi, "--seed", 835398).status == 0

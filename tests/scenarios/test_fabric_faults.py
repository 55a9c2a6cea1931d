"""Faults of the network and of peers, on both kinds of endpoint of libfabric, or on TEST_PROVIDER alone.

RESET_SECONDS, RDM_KILL_RUNS and RDM_FREEZE_RUNS make the random tests longer."""

import os
import random
import subprocess
import time

import pytest

CHOSEN = os.environ.get("TEST_PROVIDER")
UNCONNECTED = CHOSEN or "net"
PROVIDERS = [CHOSEN] if CHOSEN else ["tcp", UNCONNECTED]
TCP_PROVIDERS = [name for name in PROVIDERS if not name.startswith(("verbs", "udp"))]
RESET_SECONDS = float(os.environ.get("RESET_SECONDS", 1))
RESETS_PER_SECOND = 10


def runs(variable):
    return range(int(os.environ.get(variable, 2)))


def over(provider):
    return ["--transport", "ofi", "--provider", provider]


def passes(mpi, provider, ranks, case, options=(), **how):
    return mpi.passes(ranks, "fabric_traffic", case, options=[*over(provider), *options], **how)


def start_traffic(mpi, provider, options=()):
    job = mpi.start(3, "fabric_traffic", "until_stopped", options=[*over(provider), *options],
                    deadline=3 * RESET_SECONDS + 120)
    job.await_output("round")
    return job


def stop_traffic(mpi, job):
    (mpi.folder / "stop").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def reset_all_connections():
    """Those of the test's own network namespace. Returns how many there were."""
    listing = subprocess.run(["ss", "--kill", "--no-header", "--tcp", "state", "established"], check=True,
                             capture_output=True, text=True, timeout=60)
    return len(listing.stdout.splitlines())


# Rules: NET-1
@pytest.mark.parametrize("provider", TCP_PROVIDERS)
def test_a_job_survives_resets_of_all_its_connections(mpi, network, provider):
    job = start_traffic(mpi, provider)
    began, rounds_before, resets = time.monotonic(), job.stdout.count("round"), 0
    for tick in range(int(RESET_SECONDS * RESETS_PER_SECOND)):
        time.sleep(max(0, began + tick / RESETS_PER_SECOND - time.monotonic()))  # the pace of the faults
        resets += reset_all_connections()
    print(f"{resets} sockets were reset during {job.stdout.count('round') - rounds_before} rounds")
    stop_traffic(mpi, job)
    assert resets >= 3


# Rules: NET-1
@pytest.mark.unsanitized
@pytest.mark.parametrize("provider", TCP_PROVIDERS)
def test_a_job_survives_resets_that_only_one_end_sees(mpi, network, provider):
    """As from a firewall, which answers a packet in place of its receiver. Over tcp it also hits the handshakes."""
    shortest = 0 if provider == "tcp" else 200
    network.run("nft", "table ip wall { counter resets {}; chain input { type filter hook input priority 0; }; }")
    job = start_traffic(mpi, provider)
    network.run("nft", f"add rule ip wall input tcp flags & rst == 0 ip length > {shortest} numgen random mod 2 == 0 "
                       f"limit rate {RESETS_PER_SECOND}/second burst 1 packets "
                       "counter name resets reject with tcp reset")

    def resets():
        text = subprocess.run(["nft", "list", "counters"], check=True, capture_output=True, text=True).stdout
        return int(text.split("packets")[1].split()[0])

    mpi.until(lambda: resets() >= RESET_SECONDS * RESETS_PER_SECOND or job.process.poll() is not None,
              deadline=3 * RESET_SECONDS + 60)
    stop_traffic(mpi, job)


# Rules: NET-2
@pytest.mark.unsanitized
@pytest.mark.parametrize("provider", TCP_PROVIDERS[-1:])  # tests/cluster has the default provider
def test_a_connection_that_stays_silent_is_given_up(mpi, network, provider):
    job = start_traffic(mpi, provider, ["--failure-timeout", "500ms"])
    network.drop("ip protocol tcp")
    outcome = job.finish()
    assert outcome.status == 125 and "its host does not acknowledge" in outcome.stderr, outcome.stderr


# Rules: NET-2
@pytest.mark.unsanitized
def test_a_peer_that_takes_no_packets_is_not_given_up(mpi):
    passes(mpi, UNCONNECTED, 2, "stay_in_a_call", ["--failure-timeout", "500ms"], env={"SECONDS": "3"})


# Rules: NET-3
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_flood_towards_a_stopped_rank_does_not_hold_up_the_others(mpi, provider):
    passes(mpi, provider, 3, "flood_a_stopped_rank", ["--failure-timeout", "off"])


# Rules: NET-2
@pytest.mark.unsanitized
def test_a_first_message_reaches_a_rank_that_was_stopped(mpi):
    faults = "freeze rank=1 at=MPI_Recv for=1500ms;slow rank=0 at=MPI_Ssend by=100ms for=200ms"
    passes(mpi, PROVIDERS[0], 2, "connect_to_a_stopped_rank", ["--inject", faults])


def survivors(mpi, seed, faults, options=(), env=None):
    outcome = mpi.recovers(4, "fabric_traffic", "survive", env={"SEED": str(seed), **(env or {})}, deadline=120,
                           options=[*over(UNCONNECTED), "--seed", seed, "--inject", faults, *options])
    sizes = [int(line.split()[2]) for line in outcome.lines]
    assert len(set(sizes)) == 1 and sizes[0] == len(sizes), outcome.stdout
    return sizes[0]


def place(draw):
    return draw.choice(["at=mid-rendezvous:1..4", "at=MPI_Waitany:1..30", "at=MPI_Isend:1..15"])


# Rules: NET-4
@pytest.mark.parametrize("seed", runs("RDM_KILL_RUNS"))
def test_ranks_are_killed_at_random(mpi, seed):
    draw = random.Random(seed)
    faults = ";".join(f"kill rank={rank} {place(draw)}" for rank in draw.sample(range(4), draw.choice([1, 2])))
    assert survivors(mpi, seed, faults) >= 2


# Rules: NET-4
@pytest.mark.parametrize("seed", runs("RDM_FREEZE_RUNS"))
def test_a_rank_freezes_at_random(mpi, seed):
    """For good, or until after a revocation has given its peers' buffers back."""
    draw = random.Random(seed)
    victim, revoker = draw.sample(range(4), 2)
    if seed % 2:
        assert survivors(mpi, seed, f"freeze rank={victim} {place(draw)}", ["--failure-timeout", "1s"]) >= 3
    else:
        revocation = {"REVOKER": str(revoker), "REVOKED_ROUND": str(draw.randrange(3))}
        assert survivors(mpi, seed, f"freeze rank={victim} {place(draw)} for=200ms", env=revocation) == 4


@pytest.fixture
def strict_fabric(mpi):
    if CHOSEN:
        pytest.skip("strict_fabric.c chooses the provider")
    mpi.env["LD_LIBRARY_PATH"] = str(mpi.build / "programs" / "strict_fabric")


def check_only_warned(outcome):
    assert outcome.status == 0 and all("never" in line for line in outcome.stderr.splitlines()), outcome.stderr


# Rules: NET-5
@pytest.mark.parametrize("provider", ["efa", "cxi", "opx"])
def test_the_demands_of_a_provider_are_met(mpi, strict_fabric, provider):
    outcome = mpi.recovers(3, "fabric_traffic", "survive",
                           options=[*over(provider), "--inject", "kill rank=1 at=mid-rendezvous:3"])
    assert sorted(outcome.lines) == ["0 size 2", "2 size 2"]


# Rules: NET-1
def test_messages_that_are_lost_in_silence_are_sent_again(mpi, strict_fabric):
    check_only_warned(mpi.run(2, "fabric_traffic", "rounds", options=over("efa"), env={"STRICT_FABRIC_LOSS": "20"}))


def test_an_unknown_provider_is_refused_with_the_known_ones(mpi):
    outcome = mpi.run(2, "fabric_traffic", "rounds", options=over("infiniband"))
    assert outcome.status != 0 and "--provider is 'infiniband', but must be one of" in outcome.stderr

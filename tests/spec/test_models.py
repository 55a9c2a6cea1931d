import subprocess

import pytest


def verify(mpi, model, *definitions):
    script = (f"spin {' '.join(definitions)} -a {mpi.root}/spec/models/{model}.pml && "
              "cc -w -DSAFETY -o pan pan.c && ./pan")
    output = subprocess.run(["sh", "-c", script], cwd=mpi.folder, capture_output=True, text=True, timeout=200).stdout
    assert "too small" not in output
    return output


# Rules: AGREE-3
@pytest.mark.parametrize("model", ["termination", "agreement"])
def test_the_model_holds(mpi, model):
    output = verify(mpi, model)
    assert "errors: 0" in output and "Search not completed" not in output


@pytest.mark.parametrize("model, finding", [("termination", "invalid end state"), ("agreement", "decided_value==")])
def test_the_model_catches_a_planted_bug(mpi, model, finding):
    output = verify(mpi, model, "-DPLANTED")
    assert "errors: 1" in output and finding in output.splitlines()[0]

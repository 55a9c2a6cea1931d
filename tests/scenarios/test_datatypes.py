"""Datatypes in whole jobs. Their properties are tested against a model in tests/c."""


def test_datatypes_and_operations_follow_the_standard(mpi, transport):
    mpi.passes(2, "datatypes")

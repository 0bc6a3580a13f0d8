"""From a program on whole tensors to the one that each rank runs on its shards.

Read `propagation.py` first, which gives every value a layout by the `rules` that follow from each
op's dimensions. `partitioning.py` then writes the local program. `routes` and `halos` say what its
`dist` ops send, both to the executor and to `plans`, which adds it up. Nothing here needs a rank.
"""

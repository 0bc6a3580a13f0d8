"""From a program on whole tensors to the one that each rank runs on its shards.

`rules` says how each op maps dimensions, `propagation` gives every value a layout, and
`partitioning` writes the local program. `routes` and `halos` say what its `dist` ops send, both
to the executor and to `plans`, which adds it up. Nothing here needs a rank.
"""

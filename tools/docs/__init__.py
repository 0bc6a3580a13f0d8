"""Generators of checked-in files: `op_reference` for docs/ops.md, `public_names` for public.txt."""

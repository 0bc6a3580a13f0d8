"""How tensors and lists are held by compiled code, and how that code fails."""

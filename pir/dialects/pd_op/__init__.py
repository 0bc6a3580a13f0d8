"""The `pd_op` dialect: Paddle's ops."""

//! A device that the stock mlx5 drivers bind to.

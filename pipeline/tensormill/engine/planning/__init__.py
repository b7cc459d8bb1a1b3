"""How a fit is cut into blocks and panels, and what it holds in memory."""

"""The game behind other libraries' interfaces: `gymnasium_env` and `pettingzoo_env`."""

-- LuaRocks settings for `make install`, which has made sure that Lua finds argparse. LuaRocks
-- cannot see a copy that the system's package manager installed, and would go to the network.
rocks_provided = { argparse = "0.7.1-1" }

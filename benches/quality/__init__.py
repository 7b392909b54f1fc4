"""The test losses of mpesr's defaults and of its peers on real tables."""

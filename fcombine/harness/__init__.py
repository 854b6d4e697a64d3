"""Rolling-origin backtests: from a study's series to the table of its experts' forecasts."""

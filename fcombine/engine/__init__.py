"""From a table or a stream of rounds to combined forecasts, under the timing law."""

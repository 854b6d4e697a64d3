"""Reading, validation, calendars and data sets."""

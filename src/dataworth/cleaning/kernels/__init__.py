"""The compiled loops behind the ranking of suspects."""

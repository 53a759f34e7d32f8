"""From cells to numbers: labels, and a preparation that is learnt once and applied block by block."""

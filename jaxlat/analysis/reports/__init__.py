"""Put reports together from measurements, with their findings."""

"""What Dagster shows of the sites, as plain values. A command builds them without loading Dagster."""

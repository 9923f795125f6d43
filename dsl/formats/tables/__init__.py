"""Logs from tables: delimited text, Parquet and data frames. These modules need the extra `logs`."""

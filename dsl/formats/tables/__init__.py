"""Logs from tables. These modules need the extra `logs`.

Every format becomes a `Table` of Arrow arrays. The cells of each `Field` are judged as a whole, and then converted
chunk by chunk, sorted if need be, and handed to the engine as whole episodes.
"""

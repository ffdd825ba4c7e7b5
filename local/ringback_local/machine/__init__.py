"""This machine's Ringback: its folders, store, logs, releases and child environments."""

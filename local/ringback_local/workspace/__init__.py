"""A project's workspace: what is known about a repository, kept in its `.metaproject` folder.

The rest of Ringback works without one. Tasks read it and never write it, so everything in it was
either approved by the owner or worked out by Ringback, unless it is marked as a draft.
"""

"""A project's workspace: what is known of a repository, kept in its `.metaproject` folder.

Nothing else in Ringback needs it. Tasks read it and never write it, so what it says is the
owner's word or Ringback's own finding.
"""

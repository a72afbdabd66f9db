"""Forges to test against: a real Gitea (`gitea`), and stand-ins for GitHub and GitLab with the same controls."""

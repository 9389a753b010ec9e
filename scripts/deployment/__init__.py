"""The parts of check_deploy.py."""

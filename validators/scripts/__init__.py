"""What the rules about scripts look for in a reading of one."""

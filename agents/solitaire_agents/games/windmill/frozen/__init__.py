"""What only released agents still use. It must not change, so that they keep their moves."""

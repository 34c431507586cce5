"""What a CI says of its builds."""

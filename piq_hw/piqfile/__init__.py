"""The `.piq` file: its layout, its writer and its reader."""

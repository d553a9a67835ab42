"""Following the eye through many frames of one camera, at video rate. It knows no files and no modalities."""

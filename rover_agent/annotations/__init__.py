"""COCO, YOLO and VOC label folders to images with boxes."""

_target_: saliency_torch.data.load_files
images: ???  # A folder, glob or file.
fixations: null  # A table of fixations or gaze samples: a file, folder or glob.
outlines: null  # LabelMe XML, labelme JSON, COCO JSON or label images.
observers: null  # A table of observer and group.
columns:  # Needed only where a column's name is not known.
  observer: null
  image: null
  x: null
  y: null
  order: null
  onset: null
  duration: null
  trial: null  # Tells two showings of one image apart.
  event: null  # Fixation, saccade, blink and so on.
screen:
  _target_: saliency_torch.data.Screen
  size: null  # [width,height]. The images were centred on it.
  scale: 1  # Screen pixels for each image pixel, or fit, or stretch.
  offset: null  # [x,y] of the images' top-left corner, in place of centring.
  origin: 0  # 1 if the first pixel is (1, 1).
pixels_per_degree: null
starting_cross: auto  # Whether each trial's first fixation is on a cross.
samples: auto  # Whether the rows are raw gaze samples.
velocity_deg_s: 22.0
time_unit: ms  # s, ms or us
decimal: auto  # point or comma
check_fit: true  # Stop if the fixations plainly do not fit the images.

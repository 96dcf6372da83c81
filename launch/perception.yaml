# Every parameter of the segmenter nodes, at its default. They are read once, at start.
# Pass your own file as params_file:=FILE. It needs only the lines that you change.
/**:
  ros__parameters:
    # One node starts for each name. A name has up to 64 letters, digits and _, with a letter first.
    cameras: [panorama, powerline]
    # Each camera's entry. It may also hold any of the parameters further down, for that camera alone.
    panorama:
      # panorama or powerline. Only a camera that is named after its task may leave out this and the topic.
      task: panorama
      # The image topic; TOPIC/compressed is read too. Empty: /NAME/image.
      topic: ""
      # A camera file: projection, field of view, mount, fisheye lenses, body mask. Empty: undeclared.
      camera: ""
      # The CompressedImage topic, if it is not the image topic followed by /compressed.
      compressed_topic: ""
      # The CameraInfo topic. Empty: camera_info beside the image topic.
      camera_info_topic: ""
    powerline:
      task: powerline
      topic: ""
      camera: ""
      compressed_topic: ""
      camera_info_topic: ""

    # The robot's name in logs and diagnostics. Empty: the host name.
    robot: ""
    # Configure and activate at start. Set false to leave that to a lifecycle manager.
    autostart: true
    # The folder of the model store, the engine cache and the logs. Empty: PANOSEG_HOME.
    home: ""
    # both, raw (only `image`) or compressed (only `image/compressed`).
    transport: both
    # Seconds without a message after which diagnostics show an ERROR.
    stale_after_s: 1.5
    # auto (the fastest present), tensorrt, openvino or onnxruntime.
    backend: auto
    # For JPEG and H.264: software, hardware (a Jetson's, once checked) or auto (on a Jetson, hardware if faster).
    decoder: auto
    # Threads of a CPU back end. 0: its own choice.
    threads: 0
    # raw, rectified or auto, which takes images for rectified if their topic's name has the word rect.
    image_kind: auto
    pose:
      # An Odometry or PoseStamped topic, tf, none or auto: a usual topic in the robot's namespace, else tf.
      source: auto
      # The robot's frame in tf, and the one that a PoseStamped is about.
      robot_frame: base_link
      # The frame that stands still, for poses from tf. Empty: odom, map or world.
      fixed_frame: ""
      # The camera's optical frame in tf. Empty: the images' frame. Where tf lacks that, the camera file's mount holds.
      optical_frame: ""
    # Free space, for a panorama camera whose camera file gives its height.
    ground:
      # How far the scan, the grid and the points reach.
      range_m: 12.0
      # The side of a cell of the grid.
      cell_m: 0.05
      # Classes that lie flat, under any names, each with a cost from 0 (free) to 100 (never driven on).
      # Your surfaces replace this one. Every class that is in none is an obstacle.
      surfaces:
        path: {classes: [road, sidewalk], cost: 0}
      # Obstacles under which the road shows, and how high their bodies are above it. 0: they stand on the ground.
      vehicles: [car, truck, bus]
      clearance_m: 0.25
      # Obstacles whose bodies are wider than their feet.
      people: [person]
    # The scan of a powerline camera.
    wires:
      # How far it reaches. A bearing with no wire nearer than this is clear, so keep it to what the camera resolves.
      range_m: 20.0
      # A wire counts if it may be within this much above or below the vehicle, or its course.
      clearance_m: 1.5
    swap:
      # A std_msgs/Bool topic. Builds and swaps are held while it is true, and until it is first heard.
      hold_topic: ""
      # An engine build is stopped after this long.
      build_timeout_s: 1800.0
      # The wait after a time-out, a crash or low memory. It doubles each time, up to an hour.
      retry_after_s: 30.0
      # The most that a new engine may take for a frame. 0: the camera's period, or 1.3 times the old one's time.
      latency_budget_ms: 0.0
      # Live frames that a new model answers beside the old one before the swap. Under 3: no check for collapse.
      shadow_frames: 5
      # Frames, at most five a second, that must show it to work after the swap. The old engine stays loaded so long.
      probation_frames: 150
    log:
      enabled: true
      # The most that a camera's logs may take together.
      budget_gb: 10.0
      # Free space that logging always leaves. 0: chosen from the size of the disk.
      floor_gb: 0.0

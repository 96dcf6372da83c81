<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS profile for large images. The default shared-memory segment is 0.5 MB, through which most 4K frames
  are lost. A segment belongs to the sender, so the camera driver needs this profile too:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml
  UDP stays on, so other hosts still see the node.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>

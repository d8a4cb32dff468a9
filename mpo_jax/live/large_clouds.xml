<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS sends through 0.5 MB of shared memory, so it drops most larger best-effort clouds.
     Name this file in FASTDDS_DEFAULT_PROFILES_FILE (up to Jazzy, FASTRTPS_DEFAULT_PROFILES_FILE)
     for the driver and the node. UDP is on every interface, as it is by default; to keep it on
     this machine, add an interfaceWhiteList. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>

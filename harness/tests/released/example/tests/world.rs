use hermes_sim::World;

#[test]
fn a_setting_lands_in_the_named_profile() -> Result<(), hermes_sim::Error> {
    let world = World::builder().hermes("0.19.0").profile("work").build()?;
    world.hermes(["-p", "work", "config", "set", "display.skin", "mono"])?;
    let config = world.read("~/.hermes/profiles/work/config.yaml")?;
    assert!(config.is_some_and(|config| config.contains("skin: mono")));
    assert_eq!(world.read("~/.hermes/config.yaml")?, None);
    Ok(())
}
